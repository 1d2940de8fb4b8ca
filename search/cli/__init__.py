"""What the commands share: their options, their exit statuses, and `--check`.

It offers `options.command_parser`, `options.plan_and_folder`, `exits.exit_status` and
`check.as_lines`.
"""
