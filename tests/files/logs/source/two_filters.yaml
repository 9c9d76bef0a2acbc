include: hedges.yaml
task: two_filters
generation_kwargs:
  do_sample: false
  until: []
filter_list:
  - name: first
    filter:
      - function: take_first
  - name: majority
    filter:
      - function: majority_vote
      - function: take_first
