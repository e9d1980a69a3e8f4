# The CAMELYON17 paper's ensemble, which grades slides in place of the size rule.
_target_: nodescout.aggregators.ensemble.EnsembleSettings
share: 0.37  # of the patients, to fit each member on
members: 14
min_kappa: 0.94  # that a member must exceed on the other patients
tries: 200  # then the best members are kept
rounds: 30  # of boosting
depth: 3
