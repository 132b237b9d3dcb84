"""COCO's twelve figures by another tool: score.py hotcoco|faster_coco_eval|pycocotools LABELS RESULTS"""

import sys


def main(tool: str, labels: str, results: str) -> None:
    if tool == "hotcoco":
        from hotcoco import COCO, COCOeval
    elif tool == "faster_coco_eval":
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval
    else:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    truth = COCO(labels)
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    print(f"mAP = {100 * evaluation.stats[0]:.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
