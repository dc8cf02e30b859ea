site_name: fieldquake
theme:
  name: material
  font: false
  features: [navigation.indexes, content.code.copy]
markdown_extensions: [tables, admonition, pymdownx.highlight, pymdownx.superfences]
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: overview.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - index.md
  - Vignettes:
      - vignettes/bivariate.md
      - vignettes/spatial_model.md
      - vignettes/survey_index.md
      - vignettes/weather.md
      - vignettes/etas_synthetic.md
      - vignettes/etas_real_sequence.md
      - vignettes/etas_first_minute.md
      - vignettes/etas_map.md
      - vignettes/ground_motions.md
      - vignettes/aftershock_records.md
  - ngmepy:
      - ngmepy/index.md
      - ngmepy/coming-from-r.md
      - ngmepy/mixed-models.md
      - ngmepy/formulas.md
      - ngmepy/models.md
      - ngmepy/responses.md
      - ngmepy/meshes.md
      - ngmepy/estimation.md
      - ngmepy/prediction.md
      - ngmepy/uncertainty.md
      - ngmepy/assessment.md
      - ngmepy/accuracy.md
      - ngmepy/distributions.md
      - ngmepy/limits.md
      - ngmepy/api.md
  - etaspy:
      - etaspy/index.md
      - etaspy/coming-from-r.md
      - etaspy/file-formats.md
      - etaspy/catalogues.md
      - etaspy/fitting.md
      - etaspy/forecasting.md
      - etaspy/space-time.md
      - etaspy/maps.md
      - etaspy/command-line.md
      - etaspy/accuracy.md
      - etaspy/benchmark.md
      - etaspy/limits.md
      - etaspy/api.md
  - gansynth:
      - gansynth/index.md
      - gansynth/design.md
      - gansynth/measures.md
      - gansynth/command-line.md
      - gansynth/model-card.md
      - gansynth/generators.md
      - gansynth/formats.md
      - gansynth/limits.md
      - gansynth/api.md
  - compatibility.md
  - performance.md
  - architecture.md
