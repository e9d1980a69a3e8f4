# @package _global_
engine:
  _target_: nodescout.engines.engine.EngineChoice
  name: auto  # auto, openvino or torch
  precision: auto  # auto or fp32
