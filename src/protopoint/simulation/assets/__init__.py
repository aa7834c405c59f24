"""Builders of the things that stand out of doors. Each serves every kind of scan.

A builder takes its labels from `world.codes`, and leaves out parts that are finer than `world.detail_at` its place.
"""
