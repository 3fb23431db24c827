"""Routing by host name: who holds each name, when its certificate is due, and what is amiss."""
