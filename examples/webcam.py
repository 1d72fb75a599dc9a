"""Name the people in front of a webcam, until Ctrl-C. It needs OpenCV: pip install opencv-python.

python examples/webcam.py people.npz
"""

import sys

import kpca_face


def read_frames(camera):
    """Yield each frame of an OpenCV `camera` as an RGB array."""
    while True:
        has_frame, bgr_frame = camera.read()
        if not has_frame:
            return
        yield bgr_frame[:, :, ::-1]


def print_predictions(model_path, camera):
    """Print a line for each face in each frame, as soon as the frame is read."""
    model = kpca_face.load_model(model_path)
    for result in model.predict(read_frames(camera)):
        if isinstance(result, kpca_face.Answer):
            print(result.image, result.verdict, result.box or "")
        else:
            print(result.reason, file=sys.stderr)


if __name__ == "__main__":
    import cv2

    webcam = cv2.VideoCapture(0)
    if not webcam.isOpened():
        sys.exit("Camera 0 cannot be opened. Connect a camera, and allow this program to use it.")
    print_predictions(sys.argv[1], webcam)
