"""Baselines turn raw snapshots into errors that are close to the papers' null."""
