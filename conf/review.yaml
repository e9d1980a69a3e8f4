defaults:
  - shared/command
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

results: null  # the out= folder of a detection, or one slide's folder in it
slides: null  # a folder to search for slides that have been moved or renamed
reviewer: null  # the name stored with each action; null is your login name
port: null  # on 127.0.0.1; null is the first free one from 8642
open: true  # open the address in your browser

hydra:
  help:
    header: |
      Review results in your browser: confirm, reject, draw and sign off. It works offline.

        nodescout review results=results
        nodescout review results=results open=false port=8642    # then ssh -L 8642:127.0.0.1:8642
