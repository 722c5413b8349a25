"""HallusionBench: yes/no questions on figures and their edited copies, judged by a language model."""
