"""Whole files through all the stages, by default with Lanczos."""

import upreel


def upscale(source, suffix=".mkv", **settings):
    output = source.with_name("out" + suffix)
    row = upreel.upscale(source, output, upreel.Settings(**{"model": "lanczos"} | settings)).title
    return output, row
