site_name: treewright
site_description: Fast, exact tree models on data frames
exclude_docs: "*.py"

theme:
  name: material
  # The default fonts would come from Google's servers.
  font: false
  palette:
    primary: teal
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  # So that site/index.html opens from the disk, search included.
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            # A learner's signature is made from its settings when it is imported.
            force_inspection: true
            inherited_members: true
            members_order: __all__
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            docstring_options:
              warn_missing_types: false

nav:
  - Home: index.md
  - Start:
      - first-tree.md
      - train-quiz-test.md
      - choosing.md
      - data.md
      - from-r.md
      - from-sklearn.md
  - Single trees:
      - cart.md
      - quinlan.md
      - pruning.md
  - Ensembles:
      - ensembles.md
      - forests.md
      - boosting.md
      - derived-columns.md
      - bart.md
  - Analyses:
      - rare-class.md
      - forecast.md
      - repeated-measures.md
      - claims.md
      - survival.md
  - Judging and explaining:
      - cross-validation.md
      - explain.md
      - plots.md
  - In production:
      - pipelines.md
      - export.md
      - import.md
      - dask.md
      - limits.md
  - Look-up:
      - reference.md
      - api.md
      - benchmarks.md
      - architecture.md
      - file-format.md
