"""The experiments of the two papers, run without Ray, with the published figures beside ours.

It offers `crowdste.experiment.run_experiment` and `multiview.experiment.run_experiment`. Both keep
their results in a `folder`, run their tasks in a `pool`, and write their tables as `markdown`.
"""
