"""YOLO's and Pascal VOC's label files, written from boxes in pixels."""

from xml.sax.saxutils import escape

from support.files import write


def yolo_line(number, box, size):
    (x, y, w, h), (width, height) = box, size
    fractions = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
    return " ".join([str(number), *(f"{each:.6f}" for each in fractions)])


def voc_object(name, box, more=""):
    x, y, w, h = box
    corners = zip(("xmin", "ymin", "xmax", "ymax"), (x, y, x + w, y + h), strict=True)
    sides = "".join(f"\n\t\t\t<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"\t<object>\n\t\t<name>{escape(name)}</name>{more}\n\t\t<bndbox>{sides}\n\t\t</bndbox>\n\t</object>\n"


def voc_file(image_name, size, objects):
    """In labelImg's form."""
    return (
        f"<annotation>\n\t<folder>images</folder>\n\t<filename>{image_name}</filename>\n"
        f"\t<path>C:\\Users\\me\\images\\{image_name}</path>\n"
        "\t<source>\n\t\t<database>Unknown</database>\n\t</source>\n"
        f"\t<size>\n\t\t<width>{size[0]}</width>\n\t\t<height>{size[1]}</height>\n\t\t<depth>3</depth>\n\t</size>\n"
        f"\t<segmented>0</segmented>\n{''.join(objects)}</annotation>\n"
    )


def write_both(truth, photos):
    """A COCO file's objects but its crowds, in the folders `yolo` and `voc`. VOC's corners are whole pixels."""
    names = {each["id"]: each["name"] for each in truth["categories"]}
    for image in truth["images"]:
        name, size = image["file_name"], (image["width"], image["height"])
        stem, content = name.rpartition(".")[0], (photos / name).read_bytes()
        own = [
            each for each in truth["annotations"] if each["image_id"] == image["id"] and not each["iscrowd"]
        ]
        lines = [yolo_line(list(names).index(each["category_id"]), each["bbox"], size) for each in own]
        objects = [voc_object(names[each["category_id"]], in_whole_pixels(each["bbox"])) for each in own]
        write(f"yolo/images/{name}", content)
        write(f"yolo/labels/{stem}.txt", "\n".join(lines))
        write(f"voc/JPEGImages/{name}", content)
        write(f"voc/Annotations/{stem}.xml", voc_file(name, size, objects))
    for layout in ("yolo", "voc"):
        write(f"{layout}/classes.txt", "\n".join(names.values()))


def in_whole_pixels(box):
    x, y, w, h = box
    return [round(x), round(y), round(x + w) - round(x), round(y + h) - round(y)]
