"""The figures of Tables 3, 6 and 7 in Lu, Li, Takeuchi and Kashima (WWW 2023)."""

#: The columns of the paper's Tables 3 and 7, with their headings.
MEASURES = {
    "accuracy": "Accuracy",
    "kmeans_purity": "K-means purity",
    "kmeans_nmi": "K-means NMI",
    "agglomerative_purity": "Agglom. purity",
    "agglomerative_nmi": "Agglom. NMI",
    "linear": "Linear",
    "anchors_2": "2-anchors",
}
#: By simulation setting and number of views, in the order of MEASURES.
TABLE_3 = {
    (1, 1): (0.7370, 0.7420, 0.8941, 0.7595, 0.9041, 0.8631, 0.6989),
    (1, 2): (0.9750, 0.8990, 0.9430, 0.9092, 0.9525, 0.9877, 0.9033),
    (2, 1): (0.5745, 0.3523, 0.6560, 0.3479, 0.6584, 0.6491, 0.4855),
    (2, 2): (0.8825, 0.6001, 0.8244, 0.6282, 0.8290, 0.9522, 0.7413),
    (3, 1): (0.6002, 0.3772, 0.6659, 0.3570, 0.6598, 0.6691, 0.4549),
    (3, 2): (0.8051, 0.5792, 0.7861, 0.5958, 0.8091, 0.9151, 0.7381),
}
#: By simulation setting, each worker's preference for the paper's view 1.
TABLE_6 = {1: (0.9799, 0.0695), 2: (0.0501, 0.9493), 3: (0.1103, 0.4281, 0.7833, 0.9514)}
#: The simulation settings in which that view is the colour view. In the others it is the digit's.
_COLOUR_FIRST = {1}
#: People's answers about the digits, with and without the entropy term, in the order of MEASURES.
TABLE_7 = {
    True: (0.6941, 0.5461, 0.7539, 0.5587, 0.7784, 0.8243, 0.5899),
    False: (0.6133, 0.4831, 0.7157, 0.4963, 0.7382, 0.6981, 0.5022),
}


def colour_shares(setting: int) -> list[float]:
    """Return Table 6 as each worker's preference for the colour view.

    The paper gives settings 2 and 3 for the digit view, so one minus each figure is returned.
    """
    return [each if setting in _COLOUR_FIRST else round(1 - each, 4) for each in TABLE_6[setting]]
