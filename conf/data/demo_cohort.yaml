# @package _global_
# Synthetic five-node patients of every stage, named as in CAMELYON17.
defaults:
  - demo
  - _self_

data:
  root: demo/cohort
  patients: true
  train: 3
  valid: 10
  test: 5
