"""Reads a job file, in HCL or JSON, into Nomad's JSON form of the job."""

from roost.formats.jobfile.reading import JobFile, read_job_file

__all__ = ["JobFile", "read_job_file"]
