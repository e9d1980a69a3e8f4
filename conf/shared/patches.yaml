# @package _global_
cache: cache  # shards and scans, kept between runs

patches:
  _target_: nodescout.data.points.PointRule
  normal_spacing_um: 124
  tumor_spacing_um: 62
  edge_um: 62
  max_per_kind: 5000
  negatives_per_positive: 5
