name: fcmseg
display_name: fcmseg
categories: [Segmentation]
contributions:
  commands:
    - id: fcmseg.segment
      title: Segment with fuzzy c-means
      python_name: fcmseg.napari.widget:SegmentWidget
  widgets:
    - command: fcmseg.segment
      display_name: Segment
