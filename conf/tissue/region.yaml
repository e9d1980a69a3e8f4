# The tissue inside your outlines or box.
defaults:
  - default
  - _self_
_target_: nodescout.annotations.user_tissue.RegionTissue
path: null  # outlines, or a folder of them named after the slides
box: null  # or [x,y,width,height] in level-0 pixels
