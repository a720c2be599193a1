site_name: photzplug
site_description: Hybrid photometric redshifts for surveys full of AGN
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false

nav:
  - index.md
  - Start:
      - install.md
      - tutorial.md
      - presets.md
      - switching.md
      - merging.md
      - predicting.md
      - luminosity-function.md
      - scale.md
      - glossary.md
  - Inputs:
      - configuration.md
      - catalogues.md
      - tables.md
      - filters.md
      - populations.md
      - zero-points.md
      - formats.md
  - Results:
      - outputs.md
      - report.md
      - classes.md
      - derived.md
      - nz.md
  - Method:
      - method.md
      - sed.md
      - sed-population.md
      - mixture.md
      - gpz.md
      - accuracy.md
      - speed.md
      - citing.md
  - Python:
      - python.md
      - rail.md
      - plugins.md
      - api.md
      - toolkit.md
      - architecture.md

validation:
  anchors: warn

exclude_docs: figures.py

markdown_extensions:
  - tables
  - pymdownx.arithmatex:
      generic: true

extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
