# @package _global_
engine:
  _target_: nodescout.engines.engine.EngineChoice
  name: auto  # auto, openvino or torch; auto is torch on a GPU, else OpenVINO
  precision: auto  # or fp32; auto is half on a GPU, else int8 if the model has that form
