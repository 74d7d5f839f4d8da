"""The two papers that baserate builds on. Light to import."""

ARP = "Arp et al., Dos and Don'ts of Machine Learning in Computer Security, USENIX Security 2022"
DHOOGE = "D'hooge, Wauters, Volckaert and De Turck, IoTBDS 2019, doi 10.5220/0007724801250136"
