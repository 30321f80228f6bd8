"""Getting a project started: teaching an agent program about swamr, and drafting a plan."""
