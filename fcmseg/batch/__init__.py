"""Segments files and folders: finds the inputs, skips what is done, and sums the run up."""

from fcmseg.batch.finding import Found, find_inputs
from fcmseg.batch.outcome import Outcome, Run
from fcmseg.batch.running import run_batch
from fcmseg.batch.settings import BatchSettings
from fcmseg.batch.source import Source

__all__ = ["BatchSettings", "Found", "Outcome", "Run", "Source", "find_inputs", "run_batch"]
