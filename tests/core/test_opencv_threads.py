import cv2

from nodescout.core.opencv_threads import without_opencv_threads


def test_opencv_gets_its_threads_back_when_the_last_caller_ends():
    usual = cv2.getNumThreads()
    cv2.setNumThreads(3)
    first, second = without_opencv_threads(), without_opencv_threads()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert cv2.getNumThreads() == 1
    assert cv2.getNumThreads() == 3
    cv2.setNumThreads(usual)
