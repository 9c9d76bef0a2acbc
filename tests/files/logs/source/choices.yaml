task: choices
dataset_path: json
dataset_kwargs:
  data_files:
    test: wordings.jsonl
test_split: test
output_type: multiple_choice
doc_to_text: "{{question}}"
doc_to_choice: ["Yes", "No"]
doc_to_target: 0
metric_list:
  - metric: acc
