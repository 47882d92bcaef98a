"""Series as patterns to forecast from. Nothing here looks ahead in time, but for the inputs that are known ahead.

An *origin* is the first row that a forecast does not know, and the *horizon* the rows from there on that it gives.

In reading order: `frames` and `series` make a `panel`, which lays all series out on the ticks of a `clock`. `fitting`
splits it, and fits a `recipe` on the training rows: their `seasons`, and the best of some simple `rules`.
`patterns` cuts what the network sees at each origin, and `origins` turns its outputs back into forecasts.
"""
