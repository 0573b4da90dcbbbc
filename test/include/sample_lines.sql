-- Lines of every format, made up to reach many branches.
CREATE TABLE sample_lines (format text, is_header boolean, line text);
INSERT INTO sample_lines VALUES
    ('alcf', true, 'MSG_ID,SEVERITY,EVENT_TIME,"MESSAGE"'),
    ('alcf', false, '"01",WARN,"2014-07-01 10:00:00.25 CET","é ""b"" c"'),
    ('bgl', false, 'A 1120000000 2005.06.28 R11 2005-06-28-16.06.40.250000 R11 RAS KERNEL FATAL é'),
    ('dmesg', false, 'cn1: <3>[   12.500000] NVRM: Xid (PCI:0:3b): 79, é'),
    ('dmesg', false, 'kern  :err   : [Fri Mar  7 05:06:07 2025] mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: bc00'),
    ('dmesg', false, '2025-03-14T05:06:07,5+01:00 a: SXid (0): 1, Fatal: PCIe Bus Error: severity=Uncorrected'),
    ('ipmi_sel', false, 'cn1: 1c | 03/04/2025 | 01:05:11 PM CET | Memory é | Uncorrectable ECC (a | b) | Asserted'),
    ('journal', false, '{"__REALTIME_TIMESTAMP":"1700000000000001","PRIORITY":["3","4"],"MESSAGE":"é\"\\\u00e9\ud83d\ude00"}'),
    ('journal', false, '{"__REALTIME_TIMESTAMP":"1700000000000001","_COMM":"kernel","MESSAGE":[195,169,0],"_HOSTNAME":[[97],"é"]}'),
    ('lanl', false, '17 node-3 node status 1100000000 -1 é'),
    ('syslog', false, '<34>Oct 26 02:06:07 a@é/c kernel[1]: message repeated 7 times: [ [ 1.5] EDAC MC0: 12 CE é]'),
    ('syslog', false, '<165>1 2025-03-14T05:06:07.5Z é app 9 ID4 [a b="\"]"][c] é'),
    ('syslog', false, '- 1130000000 2005.10.22 an1 Oct 22 09:53:20 an1/an1 a: b'),
    ('influx', false, 'é,host=a,name=b\ é,unit=c value=-1.5e3,n="a\" b",s=1i 1741942800123456789'),
    ('ipmi_sensors', true, 'Timestamp: Fri Mar 14 09:01:00 CET 2025'),
    ('ipmi_sensors', false, 'cn1: é | 41.5 degrees C | ok'),
    ('ipmi_sensors', false, '12V | 12.096 | Volts | ok | na | 10.2 | na | na | 13.2 | na'),
    ('nvidia_smi', true, 'timestamp, index, hostname, power.draw [W], é.b'),
    ('nvidia_smi', false, '2025/03/14 09:00:00.250, 1, é, 70.25 W, Yes');
