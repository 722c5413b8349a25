include: _screenspot.yaml
box_scale: 1
group_by:
  data_type: data_type
  # A screenshot's name starts with its platform. `data_source` does not tell it: `shop` occurs on all three.
  platform: >-
    {% set name = file_name | default(img_filename | default((image | default({})).path | default(image))) | string %}
    {{- {'mobile': 'mobile', 'pc': 'desktop', 'web': 'web'}.get(name.split('/')[-1].split('_')[0], '') }}
  cell: >-
    {% set name = file_name | default(img_filename | default((image | default({})).path | default(image))) | string %}
    {%- set platform = {'mobile': 'mobile', 'pc': 'desktop', 'web': 'web'}.get(name.split('/')[-1].split('_')[0]) %}
    {{- platform ~ ' ' ~ data_type if platform else '' }}
