"""Running a search: which fits go where and when, from the first trial to the saved results.

It offers `pipeline.run_search` and `exporting.export`. `trials` and `final_fits` hand out packs of
fits, which `packs.run_here` runs in this process and `slots` shares out on Ray.
"""
