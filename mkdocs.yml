site_name: fcmseg
theme: readthedocs
nav:
  - index.md
  - Guides:
      - mri.md
      - photos.md
      - lab-images.md
      - markers.md
      - objects.md
      - napari.md
      - folders.md
      - figures.md
      - large-data.md
      - methods.md
      - choosing-classes.md
      - scoring.md
      - scikit-fuzzy.md
  - Reference:
      - reference.md
      - api.md
      - estimator.md
      - formats.md
      - benchmarks.md
      - architecture.md
      - extending.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
