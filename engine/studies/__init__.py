"""Published experiments, run again. Each study is a folder of one shape:

study.py   its STUDY: title, options and data. Light to import
paper.py   the published figures
run.py     `pages`, which does the work
views      a module or a folder that presents it
"""
