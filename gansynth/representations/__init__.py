"""Ways of writing a ground motion as an array. A new one is a file here and an entry below."""

from gansynth.representations.base import Representation
from gansynth.representations.spectral import Spectral
from gansynth.representations.voxel import Voxel
from gansynth.representations.waveform import Waveform

REPRESENTATIONS: dict[str, type[Representation]] = {
    "spectral": Spectral,
    "waveform": Waveform,
    "voxel": Voxel,
}
