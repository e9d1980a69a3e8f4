"""Networks, losses and the saved-model format.

To add a model, which then trains, exports, mines and detects with one view or several:

1. In `patch_network.py`, write a function of `(spec, **options)` that returns a `PatchNetwork`, and name it
   in `ARCHITECTURES`.
2. In `training/model_configs.py`, subclass `PatchModel` as a frozen dataclass with `architecture:
   ClassVar[str] = "NAME"`. Its own fields are the function's options. Override `normalisation` if the trunk
   expects a mean and SD.
3. Add `conf/model/NAME.yaml` with that class as `_target_`.
"""
