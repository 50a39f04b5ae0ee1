"""Estimators for two or more grouping factors, nested or crossed."""
