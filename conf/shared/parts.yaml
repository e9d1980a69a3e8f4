# @package _global_
parts: 1  # jobs that share the slides
part: 0  # this job's number, or merge
