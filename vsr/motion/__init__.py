"""Optical flow without weights, and moving pictures along it.

Outside `lucas_kanade`, a flow is (N, 2, H, W): for each pixel of a frame, how many pixels across
and down it lies in the other frame.
"""
