site_name: fcmseg
theme: readthedocs
nav:
  - index.md
  - Guides:
      - mri.md
      - photos.md
      - lab-images.md
      - folders.md
      - figures.md
      - large-data.md
      - methods.md
      - choosing-classes.md
      - scoring.md
      - scikit-fuzzy.md
  - Reference:
      - reference.md
      - estimator.md
      - formats.md
      - benchmarks.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
