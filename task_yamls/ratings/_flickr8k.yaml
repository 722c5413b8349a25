include: _ratings.yaml
citation: "Hodosh, Young and Hockenmaier 2013; row rules by Hessel et al. 2021, arXiv 2104.08718"
license: "The dataset's own terms; each image keeps its own"
dataset:
  path: https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_text.zip
  local: flickr8k/Flickr8k_text
  format: flickr8k_ratings
  media_root:
    path: https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip
    member: Flicker8k_Dataset
    local: flickr8k
