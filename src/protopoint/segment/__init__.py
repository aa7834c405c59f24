"""Labelling points: cut them into tiles, label each, and stitch the objects together."""
