"""Adapters that let the conformance suite judge other libraries."""
