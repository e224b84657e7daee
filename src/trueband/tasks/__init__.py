"""The kinds of experiment. Each folder holds one task's config, its plan of jobs and its report."""
