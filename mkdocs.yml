site_name: tailcast
site_description: Does a weather forecast get the extremes right, and what is it worth?
use_directory_urls: false  # So that site/index.html can be opened without a server.
hooks: [docs/site_links.py]
extra_css: [site.css]
exclude_docs: "*.py*"

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The site makes no request to another host.
  icon:
    logo: material/weather-windy
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            line_length: 80
            members_order: source
            docstring_options:  # A result's description is one text, however many lines it takes.
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Installing: install.md
  - Guides:
      - Choose a model for a wind farm: guides/wind-farm.md
      - Evaluate my new model: guides/new-model.md
      - Benchmark cyclone forecasts: guides/cyclones.md
      - Run on a cluster: guides/cluster.md
      - Train and forecast: guides/train.md
      - Pitfalls: pitfalls.md
      - "A study: the loss and the extremes": study.md
  - Verifying:
      - Settings: verify.md
      - Metric index: metrics.md
      - Scores of events: events.md
      - Tails: tails.md
      - Storms and maps: cases.md
      - A metric of your own: own-metric.md
      - Large studies: large-studies.md
  - Inputs:
      - File formats: formats.md
      - Tables: tables.md
      - Remote stores: remote.md
      - Pairing: pairing.md
  - Outputs:
      - The report: report.md
      - The results folder: results.md
      - Audits and the gate: audit.md
  - Applications:
      - Calibration: calibration.md
      - Trading desks: desks.md
      - Cyclones: cyclones.md
      - Tracking: tracking.md
  - Models:
      - Training: training.md
      - Forecasting: forecasting.md
      - EPT-2 style: ept.md
      - GenCast: gencast.md
      - Baselines: baselines.md
  - Reference:
      - Python API: api.md
      - Performance: performance.md
      - Architecture: architecture.md
