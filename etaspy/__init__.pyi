from .catalogue.reading import read_catalogue as read_catalogue
from .catalogue.selection import select_events as select_events
from .catalogue.zones import aftershock_zone as aftershock_zone
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataWarning as DataWarning
from .errors import EtasWarning as EtasWarning
from .errors import FieldquakeWarning as FieldquakeWarning
from .errors import IncompletenessWarning as IncompletenessWarning
from .errors import RunawayError as RunawayError
from .errors import RunawayWarning as RunawayWarning
from .evaluation.backtesting import Backtest as Backtest
from .evaluation.backtesting import backtest as backtest
from .evaluation.checks import HeldOutScore as HeldOutScore
from .evaluation.checks import Residuals as Residuals
from .evaluation.checks import held_out_score as held_out_score
from .evaluation.checks import residuals as residuals
from .evaluation.csep import ForecastTest as ForecastTest
from .evaluation.csep import magnitude_test as magnitude_test
from .evaluation.csep import number_test as number_test
from .evaluation.csep import spatial_test as spatial_test
from .evaluation.declustering import background_probability as background_probability
from .evaluation.declustering import decluster as decluster
from .evaluation.declustering import likely_parents as likely_parents
from .evaluation.spatial_residuals import SpatialResiduals as SpatialResiduals
from .evaluation.spatial_residuals import spatial_residuals as spatial_residuals
from .forecasting.advancing import advance as advance
from .forecasting.catalogues import Forecast as Forecast
from .forecasting.catalogues import Temporal_ETAS_forecast as Temporal_ETAS_forecast
from .forecasting.catalogues import forecast as forecast
from .forecasting.maps import BackgroundMap as BackgroundMap
from .forecasting.maps import ForecastMap as ForecastMap
from .forecasting.maps import background_map as background_map
from .forecasting.maps import forecast_map as forecast_map
from .forecasting.simulation import (
    generate_temporal_ETAS_synthetic as generate_temporal_ETAS_synthetic,
)
from .forecasting.simulation import (
    sample_temporal_ETAS_generation as sample_temporal_ETAS_generation,
)
from .forecasting.table import forecast_table as forecast_table
from .inference.fitting import Temporal_ETAS as Temporal_ETAS
from .inference.mle import fit_mle as fit_mle
from .inference.results import Fit as Fit
from .inference.results import MLEFit as MLEFit
from .inference.results import PosteriorFit as PosteriorFit
from .inference.results import load_fit as load_fit
from .inference.spacetime import Spatiotemporal_ETAS as Spatiotemporal_ETAS
from .inference.time_bins import breaks_exp as breaks_exp
from .inference.time_bins import time_grid as time_grid
from .inlabru.fitting import Temporal_ETAS_fit as Temporal_ETAS_fit
from .inlabru.injection import IntInjectionIntensity as IntInjectionIntensity
from .inlabru.injection import Inv_IntInjectionIntensity as Inv_IntInjectionIntensity
from .inlabru.injection import sample_temporal_injection_events as sample_temporal_injection_events
from .inlabru.input_list import InputList as InputList
from .inlabru.posterior import PosteriorCount as PosteriorCount
from .inlabru.posterior import PosteriorDensities as PosteriorDensities
from .inlabru.posterior import PosteriorPairs as PosteriorPairs
from .inlabru.posterior import get_posterior_N as get_posterior_N
from .inlabru.posterior import get_posterior_param as get_posterior_param
from .inlabru.posterior import post_pairs_plot as post_pairs_plot
from .inlabru.posterior import post_sampling as post_sampling
from .inlabru.settings import (
    create_input_list_temporal_noCatalogue as create_input_list_temporal_noCatalogue,
)
from .inlabru.settings import (
    create_input_list_temporal_withCatalogue as create_input_list_temporal_withCatalogue,
)
from .inlabru.triggering_plots import omori_plot_posterior as omori_plot_posterior
from .inlabru.triggering_plots import omori_plot_prior as omori_plot_prior
from .inlabru.triggering_plots import triggering_fun_plot as triggering_fun_plot
from .inlabru.triggering_plots import triggering_fun_plot_prior as triggering_fun_plot_prior
from .magnitudes.b_value import estimate_b_value as estimate_b_value
from .magnitudes.completeness import Helmstetter as Helmstetter
from .magnitudes.gutenberg_richter import sample_GR_magnitudes as sample_GR_magnitudes
from .magnitudes.mc import estimate_mc as estimate_mc
from .magnitudes.slope import BValue as BValue
from .models.link_functions import exp_t as exp_t
from .models.link_functions import gamma_t as gamma_t
from .models.link_functions import inv_exp_t as inv_exp_t
from .models.link_functions import inv_gamma_t as inv_gamma_t
from .models.link_functions import inv_loggaus_t as inv_loggaus_t
from .models.link_functions import inv_unif_t as inv_unif_t
from .models.link_functions import loggaus_t as loggaus_t
from .models.link_functions import unif_t as unif_t
from .models.temporal.intensity import cond_lambda as cond_lambda
from .models.temporal.intensity import gt as gt
from .models.temporal.intensity import lambda_N as lambda_N
from .models.temporal.intensity import log_Lambda_h as log_Lambda_h
from .models.temporal.intensity import omori as omori
from .models.temporal.linked import log_likelihood as log_likelihood
from .models.temporal.prior import default_links as default_links
from .plots.catalogue import catalogue_plot as catalogue_plot
from .plots.catalogue import frequency_magnitude_plot as frequency_magnitude_plot
from .plots.epicentres import catalogue_map as catalogue_map
from .plots.report import write_report as write_report
from .plots.usgs import write_usgs_forecast as write_usgs_forecast
