site_name: hetnet
site_description: Label documents from class names, keywords or a few examples.
site_dir: build/site
use_directory_urls: false # so that the site also opens from disk
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false # no requests to other hosts
  features: [navigation.sections, navigation.footer, content.code.copy]

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            extensions: [docs/docstrings.py]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: /datasets/

nav:
  - Home: index.md
  - Guide:
      - guide/choosing.md
      - guide/walkthrough.md
      - guide/input.md
      - guide/graphs.md
      - guide/classes.md
      - guide/discover.md
      - guide/weak-labels.md
      - guide/teachers.md
      - guide/exports.md
      - guide/command-line.md
      - guide/python.md
      - guide/improving.md
      - guide/audit.md
      - guide/maintaining.md
      - guide/report.md
      - guide/analysis.md
      - guide/scale.md
      - guide/corpora.md
      - guide/compare.md
  - Methods:
      - methods/auto.md
      - methods/evidence.md
      - Generative methods: methods/generative.md
      - Language-model methods: methods/language-models.md
  - Extending:
      - extending/operators.md
      - extending/interop.md
  - Internals:
      - internals/architecture.md
      - internals/encoder.md
      - internals/embedding.md
  - Reference:
      - reference/hetnet.md
      - reference/methods.md
      - reference/ops.md
      - reference/graph.md
      - reference/plot.md
      - reference/datasets.md
      - reference/errors.md
  - Project:
      - benchmarks.md
      - CHANGELOG.md
      - CONTRIBUTING.md
