"""From a space's YAML and the command's options to a checked plan, with its answers and split.

It offers `plan.make_plan`, the keys in `spec`, each `space.Variant`, and the counts and notices
about a plan in `summary`.
"""
