# @package _global_
cache: cache  # shards and scans; runs may share it, and a changed setting or annotation cuts anew

patches:  # where training patches are cut
  _target_: nodescout.data.points.PointRule
  normal_spacing_um: 124  # the mean spacing of points in normal tissue
  tumor_spacing_um: 62  # in tumour, and on both sides of its edge
  edge_um: 62  # the width of each of those two sides
  max_per_kind: 5000  # points of each of those four kinds, on one slide
  negatives_per_positive: 5  # at most, on a tumour slide
