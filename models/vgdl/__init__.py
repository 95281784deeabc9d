"""VGDL"""
