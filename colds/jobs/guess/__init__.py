"""The judgements behind `infer`. Each gives a reason that a person can check."""
