kind: aro
version: 1
citation: "Yuksekgonul et al. 2023, ARO, arXiv 2210.01936"
columns:
  caption: "{{ true_caption | trim }}"
  foil: "{{ false_caption | trim }}"
