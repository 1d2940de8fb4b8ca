"""The task page: static files that ask each worker's questions and save the answers.

It offers `writing.write_site`. `images` makes the copies of the images that are published. The
page itself is in the folder assets, and starts in page/main.js.
"""
