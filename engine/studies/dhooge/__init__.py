"""D'hooge, Wauters, Volckaert and De Turck, IoTBDS 2019: nine classifiers on CICIDS2017."""
