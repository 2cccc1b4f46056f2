"""The default detector: the fusion network proposes objects, and the dense detector scores and boxes them.

`stages.py` lists the stages in order, and `config.py` holds the values that are tuned to a model.
"""
