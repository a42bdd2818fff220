-- A dump of a database that a kzoo of format 1 wrote. Only the host's name was changed.
PRAGMA application_id = 1803186031;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE point (
    id INTEGER PRIMARY KEY,
    op TEXT NOT NULL,
    params TEXT NOT NULL
);
INSERT INTO "point" VALUES(1,'swiglu_fwd','{"cols":2048,"dtype":"bf16","layout":"split","offset":0,"pad":0,"rows":512,"stagger":0,"values":"typical"}');
INSERT INTO "point" VALUES(2,'swiglu_fwd','{"cols":2048,"dtype":"f32","layout":"split","offset":0,"pad":0,"rows":512,"stagger":0,"values":"typical"}');
INSERT INTO "point" VALUES(3,'swiglu_fwd','{"cols":3,"dtype":"f32","layout":"split","offset":0,"pad":0,"rows":2,"stagger":0,"values":"typical"}');
INSERT INTO "point" VALUES(4,'svd','{"extra":"auto","iters":"auto","k":2,"m":8,"n":6,"offset":0,"scale":1,"spectrum":"slow"}');
INSERT INTO "point" VALUES(5,'swiglu_fwd','{"cols":1,"dtype":"bf16","layout":"split","offset":0,"pad":0,"rows":1,"stagger":0,"values":"typical"}');
INSERT INTO "point" VALUES(6,'swiglu_fwd','{"cols":3,"dtype":"f32","layout":"split","offset":0,"pad":0,"rows":2,"stagger":0,"values":"hard"}');
INSERT INTO "point" VALUES(7,'gemm','{"n":1024}');
INSERT INTO "point" VALUES(8,'BM_sort','{"arg0":1024,"arg1":4}');
INSERT INTO "point" VALUES(9,'BM_scan','{"n":8,"threads":2}');
INSERT INTO "point" VALUES(10,'BM_map<int, std::string>','{}');
INSERT INTO "point" VALUES(11,'BM_disk','{}');
INSERT INTO "point" VALUES(12,'BM_void','{}');
INSERT INTO "point" VALUES(13,'reduce','{"Elements":1048576,"Fill":0.5,"T{ct}":"F32"}');
INSERT INTO "point" VALUES(14,'launch','{}');
INSERT INTO "point" VALUES(15,'reduce','{"T{ct}":"F64"}');
CREATE TABLE result (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES run,
    point INTEGER NOT NULL REFERENCES point,
    variant TEXT NOT NULL,
    role TEXT,
    knobs TEXT NOT NULL,
    seed INTEGER,
    status TEXT NOT NULL
        CHECK (status IN ('pass', 'fail', 'crash', 'timeout', 'skip', 'unverified')),
    detail TEXT,
    error_ratio REAL,
    metrics TEXT,
    mode TEXT,
    median_us REAL CHECK (median_us IS NULL OR status IN ('pass', 'unverified')),
    ci_low_us REAL,
    ci_high_us REAL,
    samples INTEGER,
    gated INTEGER,
    enqueue_us REAL,
    bytes INTEGER,
    flops INTEGER,
    copy_us REAL,
    workspace_bytes INTEGER,
    source_hash TEXT,
    registers INTEGER,
    spill_bytes INTEGER,
    shared_bytes INTEGER,
    sm_clock_mhz INTEGER,
    memory_clock_mhz INTEGER,
    temperature_c INTEGER,
    throttle TEXT,
    other_processes INTEGER,
    disturbed INTEGER,
    accepted_at TEXT, -- set on the first result of a slowdown that is intended
    accepted_because TEXT
);
INSERT INTO "result" VALUES(1,1,1,'cpu','cpu','{}',1,'pass',NULL,0.999700176941518,'{}','cold',1616.932,874.918,2321.956,10,0,1617.823,6291456,5242880,555.064,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(2,1,2,'cpu','cpu','{}',1,'pass',NULL,1.71930057304786471084e-01,'{}','cold',2222.084,2081.697,2413.047,8,0,2223.607,12582912,5242880,1374.844,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(3,2,3,'idle','tuned','{}',1,'fail','c[0, 0]: got -nan, want 0.0827911559, bound 8.65e-08; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 1 --device cpu --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(4,2,3,'cpu','cpu','{}',1,'pass',NULL,1.12796497204757567578e-01,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(5,3,4,'cpu','cpu','{}',1,'pass',NULL,3.72528889958090260112e-03,'{"orthogonality":3.7252889e-08,"relative_residual":0.622699849,"residual_ratio":1,"value_error":6.12344603e-08}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,312,192,NULL,3328,'1e9feaf1ca49b7b4',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(6,4,3,'idle','tuned','{}',1,'fail','c[0, 0]: got -nan, want 0.0827911559, bound 8.65e-08; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 1 --device cpu --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(7,4,5,'idle','tuned','{}',1,'fail','shrunk: c[0, 0]: got -nan, want 0.0827911, bound 0.000244; 1 of 1 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=1 cols=1 dtype=bf16 layout=split pad=0 stagger=0 values=typical offset=0 --seed 1 --device cpu --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,6,5,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(8,4,3,'idle','tuned','{}',7,'fail','c[0, 0]: got -nan, want -0.0598061327, bound 7.7e-08; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 7 --device cpu --fence end --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(9,4,3,'cpu','cpu','{}',7,'pass',NULL,7.67867724164312259738e-02,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(10,4,6,'idle','tuned','{}',7,'fail','c[0, 0]: got -nan, want -4.5818548e-11, bound 4.54e-17; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=hard offset=0 --seed 7 --device cpu --fence end --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(11,4,6,'cpu','cpu','{}',7,'pass',NULL,0.0505722668654427,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(12,4,3,'idle','tuned','{}',7549445073324981,'fail','c[0, 0]: got -nan, want 0.240801512, bound 2.84e-07; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 7549445073324981 --device cpu --fence end --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(13,4,6,'idle','tuned','{}',5641194094139731,'fail','c[0, 0]: got -nan, want -2.14795333e-09, bound 8.26e-15; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=hard offset=0 --seed 5641194094139731 --device cpu --fence end --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(14,4,3,'idle','tuned','{}',6786927030176041,'fail','c[0, 0]: got -nan, want -0.202704383, bound 2.19e-07; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 6786927030176041 --device cpu --fence start --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(15,4,3,'idle','tuned','{}',3407732676180813,'fail','c[0, 0]: got -nan, want -0.160944583, bound 2.41e-07; 6 of 6 wrong: every element, still poisoned; repeat: kzoo check swiglu_fwd/idle rows=2 cols=3 dtype=f32 layout=split pad=0 stagger=0 values=typical offset=0 --seed 3407732676180813 --device cpu --fence end --load wrong.c',1.0e+30,'{}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,72,30,NULL,0,'c3a80e1a42b58f0d',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(16,5,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(17,6,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(18,7,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(19,8,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(20,9,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(21,10,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(22,11,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(23,12,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(24,13,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(25,14,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(26,15,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(27,16,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',100.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(28,17,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-29T05:20:55.448Z','exact rounding');
INSERT INTO "result" VALUES(29,18,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(30,19,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(31,20,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(32,21,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(33,22,7,'tiled',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',150.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(34,23,8,'default',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'hot',2.5,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(35,23,9,'simd',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'hot',1200.0,NULL,NULL,3,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(36,23,10,'default',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'hot',20.0,NULL,NULL,5,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(37,23,11,'default',NULL,'{}',NULL,'skip','no "disk"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(38,23,12,'default',NULL,'{}',NULL,'skip','Google Benchmark gave no time',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(39,24,13,'default',NULL,'{}',NULL,'unverified',NULL,NULL,NULL,'cold',21.504,NULL,NULL,640,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(40,24,13,'default',NULL,'{}',NULL,'unverified','the time is a mean',NULL,NULL,'hot',9.5,NULL,NULL,9000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(41,24,14,'default',NULL,'{}',NULL,'unverified','the time is a mean',NULL,NULL,'cold',3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(42,25,15,'default',NULL,'{}',NULL,'skip','too large',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(43,26,1,'cpu','cpu','{}',1,'unverified',NULL,0.999700176941518,'{}','cold',1616.932,874.918,2321.956,10,0,1617.823,6291456,5242880,555.064,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "result" VALUES(44,26,2,'cpu','cpu','{}',1,'unverified',NULL,0.171930057304786,'{}','cold',2222.084,2081.697,2413.047,8,0,2223.607,12582912,5242880,1374.844,0,'16ad1183d3268ab2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL UNIQUE,
    started_at TEXT NOT NULL,
    finished_at TEXT, -- null if the run was cut short
    command TEXT,
    commit_id TEXT,
    host TEXT,
    label TEXT NOT NULL,
    device TEXT NOT NULL,
    device_uuid TEXT,
    capability INTEGER,
    driver TEXT,
    toolkit TEXT,
    libraries TEXT,
    power_limit_w REAL,
    ecc TEXT,
    timer_version INTEGER,
    generator_version INTEGER,
    launch_us REAL,
    fp32_gflops REAL,
    tf32_gflops REAL,
    copy_gbps REAL,
    platform_copy_gbps REAL,
    sweep_seed INTEGER,
    shard TEXT, -- such as 2/8
    sanitizer TEXT,
    unstored TEXT -- {"op": {"pass": 9, "skip": 1}}: results that were counted, but have no row
);
INSERT INTO "run" VALUES(1,'27108949-94d4-45b8-845d-fe2a58514c7e','2026-12-29T05:20:54.212Z','2026-12-29T05:20:55.180Z','bench','2ddfdd67a10915bedee2b4ef6f9719a6ff7805ff','node1','nightly','AMD EPYC','CPU-node1',NULL,NULL,NULL,'{"cc":"12.2.0","sqlite":"3.40.1"}',NULL,NULL,1,1,0.03,9.82949384353629795896e+01,NULL,9.3466521060713,9.3466521060713,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(2,'db4ba2b9-c3aa-4e5d-84f1-02da3fee88c4','2026-12-29T05:20:55.236Z','2026-12-29T05:20:55.248Z','check','2ddfdd67a10915bedee2b4ef6f9719a6ff7805ff','node1','default','AMD EPYC','CPU-node1',NULL,NULL,NULL,'{"cc":"12.2.0","sqlite":"3.40.1"}',NULL,NULL,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(3,'33a9b455-471d-4f40-9335-8672528e4baa','2026-12-29T05:20:55.284Z','2026-12-29T05:20:55.309Z','check','2ddfdd67a10915bedee2b4ef6f9719a6ff7805ff','node1','default','AMD EPYC','CPU-node1',NULL,NULL,NULL,'{"cc":"12.2.0","sqlite":"3.40.1"}',NULL,NULL,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(4,'c26686aa-812c-45a4-a5b8-a6b2455a7770','2026-12-29T05:20:55.352Z','2026-12-29T05:20:55.421Z','sweep','2ddfdd67a10915bedee2b4ef6f9719a6ff7805ff','node1','default','AMD EPYC','CPU-node1',NULL,NULL,NULL,'{"cc":"12.2.0","sqlite":"3.40.1"}',NULL,NULL,1,1,NULL,NULL,NULL,NULL,NULL,7,'1/1',NULL,'{"swiglu_fwd":{"pass":4}}');
INSERT INTO "run" VALUES(5,'cbf3ae43-5f1b-8e92-a8d5-c92e8d0cfb58','2025-01-01T00:00:00.000Z','2025-01-01T00:00:00.000Z','import','c0ffee01',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(6,'823f380d-7386-890e-b345-fb1aa034a624','2025-01-02T00:00:00.000Z','2025-01-02T00:00:00.000Z','import','c0ffee02',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(7,'e0451a49-7fb3-8338-9b8e-4bd09fb4c26d','2025-01-03T00:00:00.000Z','2025-01-03T00:00:00.000Z','import','c0ffee03',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(8,'1a6c0c2d-87ba-8031-b11f-2c05ca8be957','2025-01-04T00:00:00.000Z','2025-01-04T00:00:00.000Z','import','c0ffee04',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(9,'e4430ac9-05a1-89f8-9176-4f86c83193dc','2025-01-05T00:00:00.000Z','2025-01-05T00:00:00.000Z','import','c0ffee05',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(10,'4b92d341-efe5-8ef0-9060-ed76ff8f0e20','2025-01-06T00:00:00.000Z','2025-01-06T00:00:00.000Z','import','c0ffee06',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(11,'9ebda9ac-82f4-8d3a-a334-169f344969a3','2025-01-07T00:00:00.000Z','2025-01-07T00:00:00.000Z','import','c0ffee07',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(12,'9b9f5e2d-7351-8d7a-b929-4f4b4b90e79a','2025-01-08T00:00:00.000Z','2025-01-08T00:00:00.000Z','import','c0ffee08',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(13,'3274f342-29b2-8b89-9ed5-f2d3808da0ad','2025-01-09T00:00:00.000Z','2025-01-09T00:00:00.000Z','import','c0ffee09',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(14,'91b60853-e380-8248-bb34-9dc6fbbb48ab','2025-01-10T00:00:00.000Z','2025-01-10T00:00:00.000Z','import','c0ffee10',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(15,'208dd84c-825d-803b-84ef-76a74647237b','2025-01-11T00:00:00.000Z','2025-01-11T00:00:00.000Z','import','c0ffee11',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(16,'4f79602c-19cc-89fb-89e6-7c05e813f202','2025-01-12T00:00:00.000Z','2025-01-12T00:00:00.000Z','import','c0ffee12',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(17,'5944399f-6072-8c1e-bc99-e646bd3c97cb','2025-01-13T00:00:00.000Z','2025-01-13T00:00:00.000Z','import','c0ffee13',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(18,'5f1dfc27-2b4f-80e9-b232-c3168aa4ee26','2025-01-14T00:00:00.000Z','2025-01-14T00:00:00.000Z','import','c0ffee14',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(19,'6f65109e-f219-893c-9bcb-a44eaab35cb4','2025-01-15T00:00:00.000Z','2025-01-15T00:00:00.000Z','import','c0ffee15',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(20,'cecee35f-482c-87a0-948e-89040028441e','2025-01-16T00:00:00.000Z','2025-01-16T00:00:00.000Z','import','c0ffee16',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(21,'1d81cd9d-258a-8dbc-8c71-316c846bdfd9','2025-01-17T00:00:00.000Z','2025-01-17T00:00:00.000Z','import','c0ffee17',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(22,'6aa7d6c6-a3e6-81f7-b11f-1efee8d9d421','2025-01-18T00:00:00.000Z','2025-01-18T00:00:00.000Z','import','c0ffee18',NULL,'default','NVIDIA A100',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(23,'f0f66ab2-2420-857a-8bed-ad26274908d7','2025-03-04T09:20:30.000Z','2025-03-04T09:20:30.000Z','import','c3','bench-1','default','bench-1',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(24,'de0e399a-88fa-85fb-b98c-48dd7b602d8e','2026-12-29T05:20:43.000Z','2026-12-29T05:20:43.000Z','import',NULL,NULL,'default','NVIDIA L4',NULL,89,NULL,NULL,NULL,NULL,'on',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(25,'5dbe5138-810c-8d06-bdef-281a730575e5','2026-12-29T05:20:43.000Z','2026-12-29T05:20:43.000Z','import',NULL,NULL,'default','NVIDIA L4','card 2',89,NULL,NULL,NULL,NULL,'off',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "run" VALUES(26,'3550f33e-ed6c-82b8-a33a-34e7d8c1744f','2026-12-29T05:20:54.212Z','2026-12-29T05:20:54.212Z','bench','2ddfdd67a10915bedee2b4ef6f9719a6ff7805ff','node1','copied','AMD EPYC','CPU-node1',NULL,NULL,NULL,'{"cc":"12.2.0","sqlite":"3.40.1"}',NULL,NULL,1,1,0.03,98.294938435363,NULL,9.3466521060713,9.3466521060713,NULL,NULL,NULL,NULL);
CREATE TABLE series (
    result INTEGER PRIMARY KEY REFERENCES result,
    times_us TEXT NOT NULL -- a JSON array, in the order taken
);
INSERT INTO "series" VALUES(1,'[874.918,7509.636,839.301,1658.264,1587.662,1613.921,1619.832,1614.031,1699.782,2321.956]');
INSERT INTO "series" VALUES(2,'[2210.958,2081.697,2129.697,2233.210,2388.521,2150.676,2261.954,2413.047]');
INSERT INTO "series" VALUES(34,'[2.5]');
INSERT INTO "series" VALUES(35,'[1100,1900,1200]');
CREATE INDEX run_by_start ON run (started_at);
CREATE INDEX point_by_params ON point (op, params);
CREATE INDEX result_by_run ON result (run);
CREATE INDEX result_by_point ON result (point);
CREATE INDEX failure_by_run ON result (run) WHERE status IN ('fail', 'crash', 'timeout');
CREATE VIEW results AS
SELECT run.uuid AS run_id, started_at, commit_id, host, label, device, device_uuid, driver,
       op, variant, role, params, knobs, seed, status, detail, error_ratio,
       mode, median_us, ci_low_us, ci_high_us, samples, bytes, flops, copy_us, workspace_bytes,
       metrics, gated, enqueue_us, source_hash, registers, spill_bytes, shared_bytes,
       sm_clock_mhz, memory_clock_mhz, temperature_c, throttle, other_processes, disturbed,
       capability, toolkit, libraries, power_limit_w, ecc, timer_version, generator_version,
       launch_us, fp32_gflops, tf32_gflops, copy_gbps, platform_copy_gbps,
       command, sweep_seed, shard, sanitizer, accepted_at, accepted_because,
       result.id AS result_id
FROM result JOIN run ON run.id = result.run JOIN point ON point.id = result.point;
CREATE VIEW runs AS
SELECT uuid AS run_id, started_at, finished_at, command, commit_id, host, label, device, device_uuid,
       sweep_seed, shard, sanitizer, unstored
FROM run;
CREATE VIEW result_samples AS
SELECT result AS result_id, sample.key AS position, sample.value AS time_us
FROM series, json_each(times_us) AS sample;
COMMIT;
