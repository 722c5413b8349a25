kind: multiple_choice
version: 1
license: "Apache-2.0"
answer_format: letter
metrics: [accuracy, accuracy_with_guessing]
group_by:
  # As in the official scorers. The subject is the middle of an id such as validation_Art_Theory_7.
  discipline: >-
    {%- set name = subject if subject is defined else id.split('_')[1:-1] | join('_') -%}
    {%- for discipline, subjects in [
    ('Art and Design', ['Art', 'Art_Theory', 'Design', 'Music']),
    ('Business', ['Accounting', 'Economics', 'Finance', 'Manage', 'Marketing']),
    ('Science', ['Biology', 'Chemistry', 'Geography', 'Math', 'Physics']),
    ('Health and Medicine', ['Basic_Medical_Science', 'Clinical_Medicine', 'Diagnostics_and_Laboratory_Medicine',
    'Pharmacy', 'Public_Health']),
    ('Humanities and Social Science', ['History', 'Literature', 'Psychology', 'Sociology']),
    ('Tech and Engineering', ['Agriculture', 'Architecture_and_Engineering', 'Computer_Science', 'Electronics',
    'Energy_and_Power', 'Materials', 'Mechanical_Engineering']),
    ] if name in subjects -%}{{ discipline }}{%- endfor -%}
  subject: "{{ subject if subject is defined else id.split('_')[1:-1] | join('_') }}"
