site_name: photzplug
site_description: Hybrid photometric redshifts for surveys full of AGN
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false

nav:
  - Catalogues: catalogues.md
  - Populations: populations.md
  - P(z) formats: formats.md
  - GPz: gpz.md

validation:
  anchors: warn

markdown_extensions:
  - tables

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
